"""Compare the gateway's CPU time for forecasts of 48 and of 12 hours, on a simulated network with synthetic forecasts.

Each measurement starts from a round in which every forecast is new, which is the most expensive case.
"""

import time
from collections.abc import Callable, Sequence
from statistics import median

import msgspec
from support.fixtures import create_mixed_forecasts
from support.long_forecasts import extend_to_48_hours
from support.measurement import create_parser

from roadice.cluster.settings import Settings
from roadice.feeds.simulator.network import simulate_network
from roadice.gateway.rpc.converters.risk import hourly_forecast_to_proto
from roadice.gateway.rpc.risk_cache import ProtoRiskCache
from roadice.gateway.state.risk_snapshot import RiskSnapshot, StationRisk, compute_station_risk
from roadice.gateway.web.hourly_payloads import build_console_hours
from roadice.gateway.web.schemas import build_risk_payload
from roadice.models.domain.forecast import Forecast

REPEAT_COUNT = 7

type Encoder = Callable[[list[StationRisk]], list[bytes]]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--stations", type=int, default=1000, help="the station count (default: %(default)s)")
    network, settings = simulate_network(parser.parse_args().stations, days=1), Settings()
    now, short_forecasts = network.start_time, create_mixed_forecasts(network)
    long_forecasts = list(map(extend_to_48_hours, short_forecasts))
    encoders: dict[str, Encoder] = {
        "network risk, gRPC": lambda risks: ProtoRiskCache().serialise_risks(risks, now),
        "network risk, JSON": lambda risks: [msgspec.json.encode(build_risk_payload(risk)) for risk in risks],
        "hourly, gRPC": lambda risks: [
            message.SerializeToString() for risk in risks if (message := hourly_forecast_to_proto(risk))
        ],
        "hourly, console": lambda risks: [msgspec.json.encode(build_console_hours(risk)) for risk in risks],
    }

    def measure_round(forecasts: Sequence[Forecast], encode_risks: Encoder) -> tuple[float, int]:
        started_at, pairs = time.process_time(), zip(network.stations, forecasts, strict=True)
        snapshot = RiskSnapshot([compute_station_risk(*pair, now, settings) for pair in pairs], now)
        byte_count = sum(map(len, encode_risks(list(snapshot.risks.values()))))
        return 1000 * (time.process_time() - started_at), byte_count

    for label, encoder in encoders.items():
        rounds = [
            (*measure_round(short_forecasts, encoder), *measure_round(long_forecasts, encoder))
            for _ in range(REPEAT_COUNT)
        ]
        short_ms, short_bytes, long_ms, long_bytes = map(median, zip(*rounds, strict=True))
        print(
            f"{label:20} 12 h: {short_ms:6.1f} ms, {short_bytes / 1000:5.0f} kB;  "
            f"48 h: {long_ms:6.1f} ms, {long_bytes / 1000:5.0f} kB;  time ratio {long_ms / short_ms:.2f}"
        )


if __name__ == "__main__":
    main()
