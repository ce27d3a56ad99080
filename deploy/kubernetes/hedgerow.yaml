apiVersion: apps/v1
kind: Deployment
metadata:
  name: hedgerow
spec:
  # The autoscaler sets the count of replicas.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: hedgerow}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hedgerow}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would set variables that begin with HEDGEROW_.
      terminationGracePeriodSeconds: 50 # Allow 5 s before SIGTERM, 20 to drain and 15 to save.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: hedgerow}
      containers:
        - name: hedgerow
          image: hedgerow
          env:
            - {name: HEDGEROW_STORE, value: "redis://hedgerow-redis:6379"}
            - {name: HEDGEROW_STORE_PASSWORD_FILE, value: /secrets/redis-password}
            - {name: HEDGEROW_TOKENS_FILE, value: /secrets/tokens}
            - {name: HEDGEROW_MEMORY_BUDGET_MB, value: "768"}
            - {name: HEDGEROW_LOG_FORMAT, value: json}
            # Probes cannot speak TLS, so they have a port that stays plain when you turn it on.
            - {name: HEDGEROW_HEALTH, value: "0.0.0.0:50052"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8050}
            - {name: health, containerPort: 50052}
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            failureThreshold: 30
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc: {port: 50052}
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 4
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"] # The service stops sending new connections meanwhile.
          resources:
            requests: {cpu: "1", memory: 2560Mi}
            limits: {cpu: "2", memory: 2560Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: hedgerow, defaultMode: 0440}
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: hedgerow
spec:
  selector: {app.kubernetes.io/name: hedgerow}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: http, port: 8050, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hedgerow
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: hedgerow}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: hedgerow
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: hedgerow}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
