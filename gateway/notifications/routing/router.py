"""The choice of receivers for a message. It is a pure function of the routes, the message and the time."""

from collections.abc import Iterator
from datetime import datetime
from itertools import product
from typing import NamedTuple

from roadice.cluster.tables.outbox import AlertAudience
from roadice.gateway.notifications.routing.config_file import NotificationConfig
from roadice.gateway.notifications.routing.route_config import MessageScope, RouteConfig
from roadice.models.domain.arrays import MINUTE

UNROUTED = ""  # the receiver id of a message that no route matches, if there is no fallback
_FALLBACK_ROUTE_NAME = ""  # no route of the file has an empty name


class ReceiverSelection(NamedTuple):
    receiver_ids: list[str]
    audience: AlertAudience  # once they have been told


class Router:
    def __init__(self, config: NotificationConfig) -> None:
        self._config = config
        self._fallback_route = RouteConfig.model_construct(name=_FALLBACK_ROUTE_NAME, to=config.fallback or (UNROUTED,))
        self._routes_by_name = {route.name: route for route in (*config.routes, self._fallback_route)}

    def match_routes(self, scope: MessageScope, local_time: datetime) -> list[RouteConfig]:
        """Return the matching routes, and the fallback route unless they cover each road and depot of `scope`."""
        routes = [route for route in self._config.routes if route.matches_scope(scope) and route.is_on_duty(local_time)]
        is_covered = all(any(route.matches_scope(part) for route in routes) for part in _split_scope(scope))
        return routes if is_covered else [*routes, self._fallback_route]

    def select_for_notification(self, scope: MessageScope, local_time: datetime) -> list[str]:
        """Return the receivers of a message that is not an alert. A topic that no route carries has none."""
        if self._config.routes and not any(route.accepts_topic(scope.topic) for route in self._config.routes):
            return []
        return list(dict.fromkeys(name for route in self.match_routes(scope, local_time) for name in route.to))

    def select_for_acknowledgement(
        self, audience: AlertAudience, scope: MessageScope, local_time: datetime
    ) -> ReceiverSelection:
        """Select the receivers who are due to hear of an unacknowledged alert, and have not been asked yet.

        Each route's escalation counts from when it first matched, so a new shift has its full time to respond, and a
        worsening alert does not postpone the next step.
        """
        now, routes = int(local_time.timestamp()), self.match_routes(scope, local_time)
        waiting_since = {route.name: audience.waiting_since.get(route.name, now) for route in routes}
        selected = [
            (name, route.name)
            for route in routes
            for name in _list_due_receivers(route, now - waiting_since[route.name])
        ]
        new_ids = list(dict.fromkeys(name for name, _ in selected if name not in audience.asked_receivers))
        updated = AlertAudience(_add_routes(audience, selected), (*audience.asked_receivers, *new_ids), waiting_since)
        return ReceiverSelection(new_ids, updated)

    def select_for_update(
        self, audience: AlertAudience, scope: MessageScope, local_time: datetime
    ) -> ReceiverSelection:
        """Select the receivers who have not heard of an acknowledged alert, which has spread to their depot, say."""
        selected = [(name, route.name) for route in self.match_routes(scope, local_time) for name in route.to]
        new_ids = list(dict.fromkeys(name for name, _ in selected if name not in audience.routes_by_receiver))
        return ReceiverSelection(new_ids, AlertAudience(_add_routes(audience, selected)))

    def list_followers(self, audience: AlertAudience, local_time: datetime) -> list[str]:
        """Return those told of an alert who take follow-ups now: a person while on duty, and a webhook always."""

        def is_on_duty(route_name: str) -> bool:
            route = self._routes_by_name.get(route_name)
            return route is None or route.is_on_duty(local_time)

        return [
            name
            for name, route_names in audience.routes_by_receiver.items()
            if (receiver := self._config.receivers.get(name))
            and receiver.follow_ups
            and (receiver.type == "webhook" or any(map(is_on_duty, route_names)))
        ]


def _split_scope(scope: MessageScope) -> Iterator[MessageScope]:
    roads: list[tuple[str, ...]] = [(road,) for road in scope.roads]
    depots: list[tuple[str, ...]] = [(depot,) for depot in scope.depots]
    for one_road, one_depot in product(roads or [()], depots or [()]):
        yield scope._replace(roads=one_road, depots=one_depot)


def _list_due_receivers(route: RouteConfig, waited_s: int) -> list[str]:
    return [*route.to, *(name for step in route.escalate if waited_s >= step.after_min * MINUTE for name in step.to)]


def _add_routes(audience: AlertAudience, selected: list[tuple[str, str]]) -> dict[str, tuple[str, ...]]:
    routes_by_receiver = dict(audience.routes_by_receiver)
    for name, route_name in selected:
        if route_name not in (route_names := routes_by_receiver.get(name, ())):
            routes_by_receiver[name] = (*route_names, route_name)
    return routes_by_receiver
