from roadice.cluster.store.interface import Transaction
from roadice.cluster.tables.forecasts import RING_HOUR_COUNT, load_hourly_forecasts, put_hourly_forecast
from roadice.models.domain.arrays import HOUR
from tests.support.gateway import NOW, create_step_forecast


def list_issue_times(store, start, end):
    return [forecast.issued_at for forecast in load_hourly_forecasts(store, "a", start, end)]


def test_hourly_history_keeps_one_forecast_per_hour_for_more_than_90_days(store):
    later = NOW + RING_HOUR_COUNT * HOUR
    for issued_at in (NOW, NOW + 60, NOW + HOUR, NOW + 5 * HOUR, later):
        transaction = Transaction()
        put_hourly_forecast(transaction, "a", issued_at, create_step_forecast("a", issued_at=issued_at).to_bytes())
        store.commit(transaction)
    assert list_issue_times(store, NOW, NOW + 4 * HOUR) == [NOW + 60, NOW + HOUR]
    assert list_issue_times(store, 0, later) == [NOW + 60, NOW + HOUR, NOW + 5 * HOUR, later]
    assert list_issue_times(store, later, later + 9 * HOUR) == [later]


def test_hourly_history_reads_the_ring_buffer_of_earlier_formats(store):
    key = "record/a", str(NOW // HOUR % RING_HOUR_COUNT)
    store.commit(Transaction(writes={key: create_step_forecast("a", issued_at=NOW).to_bytes()}))
    assert list_issue_times(store, NOW - HOUR, NOW) == [NOW]
    assert list_issue_times(store, NOW + RING_HOUR_COUNT * HOUR, NOW + RING_HOUR_COUNT * HOUR) == []
