# Critical means that duty officers are, or soon will be, without forecasts or warnings.
# Every gateway reports the whole fleet, so the rules take one gateway's value and never the sum.
# Without the Prometheus Operator, `spec` is a rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: roadice
spec:
  groups:
    - name: roadice-service
      rules:
        - alert: RoadiceDown
          expr: sum by (namespace) (up{job="roadice"}) == 0 or absent(up{job="roadice"})
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No gateway answers, so nobody sees forecasts and no readings are stored.
            runbook: docs/runbook.md#roadicedown
        - alert: RoadiceOneGateway
          expr: sum by (namespace) (up{job="roadice"}) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Only one gateway answers.
            runbook: docs/runbook.md#roadiceonegateway
        - alert: RoadiceStoreUnreachable
          expr: roadice_store_age_seconds > 30
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.instance }} last read the store {{ $value | humanizeDuration }} ago."
            runbook: docs/runbook.md#roadicestoreunreachable
        - alert: RoadiceStoreFilling
          expr: max by (namespace) (roadice_store_used_share) > 0.8
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The store is {{ $value | humanizePercentage }} full.
            runbook: docs/runbook.md#roadicestorefilling
        - alert: RoadiceStoreFillingSoon
          expr: |
            max by (namespace) (roadice_store_used_share) > 0.5 <= 0.8
              and predict_linear((max by (namespace) (roadice_store_used_share))[3d:1h], 14 * 86400) > 1
          for: 6h
          labels: {severity: warning}
          annotations:
            summary: At its present growth, the store will be full within two weeks.
            runbook: docs/runbook.md#roadicestorefillingsoon
        - alert: RoadiceStoreWritesFailing
          expr: roadice_store_write_failing == 1 and roadice_store_age_seconds <= 30
          for: 3m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.instance }} can read the store, but its writes fail."
            runbook: docs/runbook.md#roadicestorewritesfailing
        - alert: RoadiceStoreDamaged
          expr: max by (namespace) (roadice_store_damaged_records) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} stored records are damaged, and are skipped."
            runbook: docs/runbook.md#roadicestoredamaged
        - alert: RoadiceStoreRolledBack
          expr: max by (namespace) (roadice_store_rolled_back) == 1
          labels: {severity: critical}
          annotations:
            summary: Redis has come back with older data, so acknowledged writes are lost.
            runbook: docs/runbook.md#roadicestorerolledback
        - alert: RoadiceBackupOld
          expr: time() - max by (namespace) (roadice_last_backup_timestamp_seconds) > 2 * 86400
          for: 1d
          labels: {severity: warning}
          annotations:
            summary: No export has succeeded for over two days.
            runbook: docs/runbook.md#roadicebackupold
        - alert: RoadicePurgeOverdue
          expr: time() - max by (namespace) (roadice_last_purge_timestamp_seconds) > 2 * 86400
          for: 2h
          labels: {severity: warning}
          annotations:
            summary: Retention has not completed for over two days.
            runbook: docs/runbook.md#roadicepurgeoverdue
        - alert: RoadiceArchiveDown
          expr: roadice_archive_up == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.instance }} cannot reach the archive."
            runbook: docs/runbook.md#roadicearchivedown
        - alert: RoadiceCallsFailing
          expr: |
            sum by (namespace, method) (rate(roadice_requests_total{code=~"INTERNAL|UNAVAILABLE"}[20m]))
              / sum by (namespace, method) (rate(roadice_requests_total[20m])) > 0.25
          for: 20m
          labels: {severity: critical}
          annotations:
            summary: "{{ $value | humanizePercentage }} of {{ $labels.method }} calls fail on the server's side."
            runbook: docs/runbook.md#roadicecallsfailing
        - alert: RoadiceQueriesSlow
          expr: |
            histogram_quantile(0.99, sum by (namespace, le) (
              rate(roadice_request_seconds_bucket{method=~"GetNetworkRisk|GetForecast"}[5m])
            )) > 0.25
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: One query in a hundred takes over {{ $value | humanizeDuration }}.
            runbook: docs/runbook.md#roadicequeriesslow

    - name: roadice-fleet
      rules:
        # A gateway that cannot read the store cannot hear the coordinator either, so it has no say.
        - alert: RoadiceFleetStopped
          expr: min by (namespace) (roadice_coordinator_age_seconds and roadice_store_age_seconds <= 30) > 60
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The coordinator is silent, so no new forecasts are made.
            runbook: docs/runbook.md#roadicefleetstopped
        - alert: RoadiceCoordinatorFailing
          expr: max by (namespace) (roadice_coordinator_failures) >= 3
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The coordinator has failed {{ $value }} times in a row.
            runbook: docs/runbook.md#roadicecoordinatorfailing
        - alert: RoadiceActorsMissing
          expr: min by (namespace) (roadice_actors - roadice_actors_ready) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} station actors do not answer."
            runbook: docs/runbook.md#roadiceactorsmissing
        # A drained node restarts many actors once. Only restarts that go on are a fault.
        - alert: RoadiceActorsRestarting
          expr: max by (namespace) (increase(roadice_actor_restarts_total[20m])) > 0
          for: 45m
          labels: {severity: warning}
          annotations:
            summary: Station actors keep dying.
            runbook: docs/runbook.md#roadiceactorsrestarting
        - alert: RoadiceForecastsLate
          expr: |
            histogram_quantile(0.9, sum by (namespace, le) (rate(roadice_forecast_delay_seconds_bucket[20m]))) > 60
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: One forecast in ten comes over {{ $value | humanizeDuration }} after its reading.
            runbook: docs/runbook.md#roadiceforecastslate

    - name: roadice-data
      rules:
        # Later than an hourly feed ever is, and a quarter of an hour before the stations turn UNKNOWN.
        - alert: RoadiceNoReadings
          expr: min by (namespace) (roadice_data_age_seconds) > 70 * 60
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The newest reading of any station is {{ $value | humanizeDuration }} old.
            runbook: docs/runbook.md#roadicenoreadings
        - alert: RoadiceNetworkBlind
          expr: |
            max by (namespace) (roadice_stations_by_level{level="unknown"}
              / ignoring (level) sum without (level) (roadice_stations_by_level)) > 0.5
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: "{{ $value | humanizePercentage }} of the stations are UNKNOWN."
            runbook: docs/runbook.md#roadicenetworkblind
        - alert: RoadiceStationsUnknown
          expr: |
            max by (namespace) (roadice_stations_by_level{level="unknown"}
              / ignoring (level) sum without (level) (roadice_stations_by_level)) > 0.1 <= 0.5
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value | humanizePercentage }} of the stations are UNKNOWN."
            runbook: docs/runbook.md#roadicestationsunknown
        - alert: RoadiceFeedQuiet
          expr: min by (namespace, feed) (roadice_feed_quiet_seconds) > 70 * 60
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Feed {{ $labels.feed }} has brought nothing new for {{ $value | humanizeDuration }}.
            runbook: docs/runbook.md#roadicefeedquiet
        - alert: RoadiceFeedFailing
          expr: max by (namespace, feed) (increase(roadice_feed_failures_total[20m])) > 0
          for: 45m
          labels: {severity: warning}
          annotations:
            summary: Polls or files of feed {{ $labels.feed }} keep failing.
            runbook: docs/runbook.md#roadicefeedfailing
        - alert: RoadiceWeatherStopped
          expr: min by (namespace) (roadice_weather_stopped) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: There is no usable weather run, so forecasts end at 12 hours.
            runbook: docs/runbook.md#roadiceweatherstopped
        - alert: RoadiceWeatherSourceLate
          expr: min by (namespace, source) (roadice_weather_source_late) == 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: The next run of weather source {{ $labels.source }} is overdue.
            runbook: docs/runbook.md#roadiceweathersourcelate
        - alert: RoadiceWeatherFeedFailing
          expr: max by (namespace, feed) (increase(roadice_weather_feed_failures_total[1h])) > 2
          labels: {severity: warning}
          annotations:
            summary: Weather files or polls of {{ $labels.feed }} are failing.
            runbook: docs/runbook.md#roadiceweatherfeedfailing
        - alert: RoadiceReadingsRejected
          expr: |
            sum by (namespace) (rate(roadice_readings_rejected_total[1h]))
              > 0.1 * sum by (namespace) (rate(roadice_readings_accepted_total[1h]))
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Over one reading is rejected for each ten that are stored.
            runbook: docs/runbook.md#roadicereadingsrejected

    - name: roadice-model
      rules:
        # A failed run is tried again after an hour.
        - alert: RoadiceTrainingFailing
          expr: max by (namespace, task) (increase(roadice_training_runs_total{state="failed"}[3h])) > 1.5
          labels: {severity: warning}
          annotations:
            summary: More than one {{ $labels.task }} run has failed in 3 hours.
            runbook: docs/runbook.md#roadicetrainingfailing
        - alert: RoadiceNoModel
          expr: max by (namespace) (roadice_model_version) == 0
          for: 1d
          labels: {severity: warning}
          annotations:
            summary: The fallback has answered for a day, with no trained model.
            runbook: docs/runbook.md#roadicenomodel
        - alert: RoadiceModelOld
          expr: min by (namespace) (roadice_model_age_seconds) > 22 * 86400
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: The current model was trained {{ $value | humanizeDuration }} ago.
            runbook: docs/runbook.md#roadicemodelold
        - alert: RoadiceWorseThanPersistence
          expr: |
            max by (namespace) (roadice_temperature_error_celsius{forecaster="model", lead_min="180"}
              / ignoring (forecaster) roadice_temperature_error_celsius{forecaster="persistence", lead_min="180"}) > 1.1
          for: 12h
          labels: {severity: warning}
          annotations:
            summary: The 3-hour temperature error is {{ $value | humanize }} times that of assuming no change.
            runbook: docs/runbook.md#roadiceworsethanpersistence

    - name: roadice-warnings
      rules:
        - alert: RoadiceAlertsNotReviewed
          expr: min by (namespace) (roadice_alert_review_age_seconds and roadice_store_age_seconds <= 30) > 180
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No gateway is raising or clearing ice alerts.
            runbook: docs/runbook.md#roadicealertsnotreviewed
        - alert: RoadiceDeliveriesFailed
          expr: max by (namespace, receiver, status) (roadice_deliveries{status=~"failed|unrouted"}) > 0
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: "{{ $value }} notifications are {{ $labels.status }}, and are not being retried."
            runbook: docs/runbook.md#roadicedeliveriesfailed
        - alert: RoadiceWebhooksStuck
          expr: max by (namespace) (roadice_webhook_wait_seconds) > 600
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: A notification has waited {{ $value | humanizeDuration }} for its receiver.
            runbook: docs/runbook.md#roadicewebhooksstuck
