# The volume holds a job's photos and checkpoint. A job that moves to another pod starts again,
# unless the pods share a volume as WASTELENS_JOBS_DIR.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: training
  labels: {runs: wastelens}
spec:
  serviceName: training
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: training}
  template:
    metadata:
      labels: {app: training}
    spec:
      containers:
        - name: wastelens
          image: wastelens-training
          args: [serve, --only, training]
          env:
            - name: WASTELENS_DATABASE_URL
              valueFrom: {secretKeyRef: {name: wastelens, key: database-url}}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "8", memory: 16Gi}
          readinessProbe: {grpc: {port: 50051}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 50051, service: liveness}, timeoutSeconds: 5}
          startupProbe: {grpc: {port: 50051, service: liveness}, periodSeconds: 2, failureThreshold: 60}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
---
apiVersion: v1
kind: Service
metadata: {name: training}
spec:
  clusterIP: None
  selector: {app: training}
  ports: [{name: grpc, port: 50051}, {name: http, port: 8080}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: training}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: training}
  minReplicas: 1
  maxReplicas: 4
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
