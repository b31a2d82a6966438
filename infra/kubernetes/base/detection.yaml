# The volume holds the outbox, and the copy of keys, rules and models. It outlives its pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: detection
  labels: {runs: wastelens}
spec:
  serviceName: detection
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: detection}
  template:
    metadata:
      labels: {app: detection}
    spec:
      containers:
        - name: wastelens
          image: wastelens
          args: [serve, --only, detection]
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "2", memory: 3Gi}
          readinessProbe: {grpc: {port: 50051}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 50051, service: liveness}, timeoutSeconds: 5}
          startupProbe: {grpc: {port: 50051, service: liveness}, periodSeconds: 2, failureThreshold: 60}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
---
apiVersion: v1
kind: Service
metadata: {name: detection}
spec:
  clusterIP: None
  selector: {app: detection}
  ports: [{name: grpc, port: 50051}, {name: http, port: 8080}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: detection}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: detection}
  minReplicas: 2
  maxReplicas: 100
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
