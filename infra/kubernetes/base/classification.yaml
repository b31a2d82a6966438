# The volume holds the copy of keys and models, so that a pod starts while storage is down.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: classification
  labels: {runs: wastelens}
spec:
  serviceName: classification
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: classification}
  template:
    metadata:
      labels: {app: classification}
    spec:
      containers:
        - name: wastelens
          image: wastelens
          args: [serve, --only, classification]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "2", memory: 3Gi}
          readinessProbe: {grpc: {port: 50051}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 50051, service: liveness}, timeoutSeconds: 5}
          startupProbe: {grpc: {port: 50051, service: liveness}, periodSeconds: 2, failureThreshold: 60}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
---
apiVersion: v1
kind: Service
metadata: {name: classification}
spec:
  clusterIP: None
  selector: {app: classification}
  ports: [{name: grpc, port: 50051}, {name: http, port: 8080}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: classification}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: classification}
  minReplicas: 2
  maxReplicas: 100
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
