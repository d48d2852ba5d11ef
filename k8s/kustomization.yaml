# What a site changes. docs/kubernetes.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: roadice

resources:
  - fleet
  - monitoring # needs the Prometheus Operator
  # - archive # with the Secret roadice-archive; without an archive, Redis eventually fills

images:
  - name: roadice
    newName: registry.example.org/roadice
    newTag: 0.3.0

configMapGenerator:
  # Any setting of docs/cli.md. A change here restarts the gateways, one at a time.
  - name: roadice-settings
    literals:
      - ROADICE_LOG_FORMAT=json
      - ROADICE_STATIONS_PER_ACTOR=1
      - ROADICE_ARCHIVE_AFTER_DAYS=35
      - ROADICE_WEATHER_POLL_MIN=180 # no service is polled until roadice-private-settings has its URL
      # With these keys in the Secret roadice-files:
      # - ROADICE_NOTIFICATIONS=/run/roadice/notifications.toml
      # - ROADICE_FEEDS=/run/roadice/feeds.toml
