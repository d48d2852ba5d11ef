"""The OpenAPI document has fixed schema names, and describes the real responses."""

import jsonschema

from roadice.gateway.web.openapi import SCHEMA_NAMES

JSON_ROUTES = (
    "risk",
    "roads",
    "live",
    "forecast",
    "history",
    "scorecard",
    "alerts",
    "saltings",
    "journal",
    "hourly",
    "sensors",
)


def test_released_schema_names_are_kept(api):
    schemas = api.get("openapi.json").json()["components"]["schemas"]
    assert schemas.keys() >= set(SCHEMA_NAMES.values())
    assert [schema["title"] for schema in schemas.values()] == list(schemas)


def test_responses_match_their_schemas(api):
    api.post("saltings", json={"road": "G1", "by": "officer"})
    document = api.get("openapi.json").json()
    for route in JSON_ROUTES:
        content = document["paths"][f"/api/v1/{route}"]["get"]["responses"]["200"]["content"]
        payload = api.get(route, params={"station": "lake"}).raise_for_status().json()
        assert payload, route
        jsonschema.validate(payload, content["application/json"]["schema"] | {"components": document["components"]})
