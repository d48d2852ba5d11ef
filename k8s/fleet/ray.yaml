# Ray holds nothing that the store lacks, so it needs no fault tolerance of its own: the gateways start the fleet
# again on a new head.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: roadice
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token, secretName: roadice} # its key auth_token
  upgradeStrategy: {type: Recreate} # otherwise KubeRay leaves the pods on their old image
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
      port: "6380"
      ray-client-server-port: "10001"
      node-manager-port: "8077"
      object-store-memory: "268435456"
      include-dashboard: "false"
      no-monitor: "true" # nothing is autoscaled, and it would log a table every 5 seconds
    template:
      metadata: &metadata
        labels: {app.kubernetes.io/component: ray}
      spec:
        automountServiceAccountToken: false
        enableServiceLinks: false
        securityContext: &pod-security
          runAsNonRoot: true
          runAsUser: 10001
          runAsGroup: 10001
          fsGroup: 10001
          seccompProfile: {type: RuntimeDefault}
        shareProcessNamespace: true # the pod's pause process then reaps orphans
        # Evicted 30 s after its node fails, instead of 300 s.
        tolerations: &tolerations
          - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
          - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
        # Apart from Redis, so that one node's failure takes only one of them.
        affinity:
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                podAffinityTerm:
                  topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels: {app.kubernetes.io/component: redis}
        containers:
          - name: ray
            image: roadice
            envFrom: &archive-credentials
              - secretRef: {name: roadice-archive, optional: true}
            env: &env
              - {name: HOME, value: /home/roadice}
              - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              - {name: RAY_ENABLE_UV_RUN_RUNTIME_ENV, value: "0"}
              # Actors outlive the gateway that started them, so their logs go to their own pod's.
              - {name: RAY_LOG_TO_STDERR, value: "1"}
              - {name: RAY_BACKEND_LOG_JSON, value: "1"}
              - {name: RAY_BACKEND_LOG_LEVEL, value: warning}
              # The head forks a server for each gateway, and gRPC's fork handlers sometimes kill it as it starts.
              - {name: GRPC_ENABLE_FORK_SUPPORT, value: "0"}
              # A pool of BLAS threads in each actor would cost memory, and each task is given one core.
              - {name: OMP_NUM_THREADS, value: "1"}
              - {name: OPENBLAS_NUM_THREADS, value: "1"}
              - {name: MKL_NUM_THREADS, value: "1"}
            ports:
              - {name: gcs-server, containerPort: 6380}
              - {name: client, containerPort: 10001}
            # KubeRay's own probes ask Ray's dashboard agent, which the image leaves out.
            startupProbe:
              tcpSocket: {port: client}
              periodSeconds: 2
              failureThreshold: 90
            livenessProbe: &gcs-answers
              grpc: {port: 6380}
              timeoutSeconds: 5
              failureThreshold: 6
            readinessProbe: *gcs-answers
            resources:
              requests: {cpu: "1", memory: 4Gi}
              limits: {memory: 4Gi}
            securityContext: &container-security
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
            volumeMounts: &mounts
              - {name: tmp, mountPath: /tmp}
              - {name: home, mountPath: /home/roadice}
        volumes: &volumes
          - {name: tmp, emptyDir: {}}
          - {name: home, configMap: {name: roadice-ray-home}}
  workerGroupSpecs:
    - groupName: stations
      replicas: 3
      minReplicas: 1
      maxReplicas: 100
      rayStartParams:
        resources: '''{"roadice_stations": 1}'''
        num-cpus: "2"
        node-manager-port: "8077"
        object-store-memory: "268435456"
      template:
        metadata: *metadata
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: *pod-security
          shareProcessNamespace: true
          tolerations: *tolerations
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: kubernetes.io/hostname
              whenUnsatisfiable: ScheduleAnyway
              labelSelector:
                matchLabels: {ray.io/group: stations}
          containers:
            - name: ray
              image: roadice
              envFrom: *archive-credentials
              env: *env
              startupProbe: &raylet-starts
                grpc: {port: 8077}
                periodSeconds: 2
                timeoutSeconds: 2
                failureThreshold: 90
              livenessProbe: &raylet-answers
                grpc: {port: 8077}
                timeoutSeconds: 5
                failureThreshold: 6
              readinessProbe: *raylet-answers
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {memory: 8Gi}
              securityContext: *container-security
              volumeMounts: *mounts
          volumes: *volumes
    - groupName: training
      replicas: 1
      minReplicas: 1
      maxReplicas: 100
      rayStartParams:
        resources: '''{"roadice_training": 1}'''
        num-cpus: "4"
        node-manager-port: "8077"
        object-store-memory: "1073741824"
      template:
        metadata: *metadata
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: *pod-security
          shareProcessNamespace: true
          tolerations: *tolerations
          containers:
            - name: ray
              image: roadice
              envFrom: *archive-credentials
              env: *env
              startupProbe: *raylet-starts
              livenessProbe: *raylet-answers
              readinessProbe: *raylet-answers
              resources:
                requests: {cpu: "4", memory: 10Gi}
                limits: {memory: 10Gi}
              securityContext: *container-security
              volumeMounts: *mounts
          volumes: *volumes
---
# Without this file in its home, a head asks the clouds' metadata addresses where it runs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: roadice-ray-home
data:
  ray_bootstrap_config.yaml: "{}"
