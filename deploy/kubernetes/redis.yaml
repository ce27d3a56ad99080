# One durable Redis. For failover, leave this file out and name a Sentinel group or a cluster.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hedgerow-redis
spec:
  serviceName: hedgerow-redis
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: hedgerow-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hedgerow-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.2
          workingDir: /data
          # The password is read as the server reads it, without the line end of its file.
          command:
            - sh
            - -c
            - >-
              exec redis-server --appendonly yes --appendfsync always
              --maxmemory 1gb --maxmemory-policy noeviction
              --requirepass "$(tr -d '\r\n' < /secrets/redis-password)"
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec:
              command:
                - sh
                - -c
                - REDISCLI_AUTH="$(tr -d '\r\n' < /secrets/redis-password)" redis-cli ping | grep -q PONG
            periodSeconds: 5
          resources:
            # Twice maxmemory: rewriting the append-only file forks the process.
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - name: secrets
          secret:
            secretName: hedgerow
            items: [{key: redis-password, path: redis-password}]
            defaultMode: 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: hedgerow-redis
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: hedgerow-redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
