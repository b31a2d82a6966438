# All its data is in PostgreSQL.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: analytics
  labels: {runs: wastelens}
spec:
  selector:
    matchLabels: {app: analytics}
  template:
    metadata:
      labels: {app: analytics}
    spec:
      containers:
        - name: wastelens
          image: wastelens
          args: [serve, --only, analytics]
          env:
            - name: WASTELENS_DATABASE_URL
              valueFrom: {secretKeyRef: {name: wastelens, key: database-url}}
            - name: WASTELENS_WEBHOOK_URL
              valueFrom: {secretKeyRef: {name: wastelens, key: webhook-url, optional: true}}
            - name: WASTELENS_WEBHOOK_SECRET
              valueFrom: {secretKeyRef: {name: wastelens, key: webhook-secret, optional: true}}
            - name: WASTELENS_MQTT_URL
              valueFrom: {secretKeyRef: {name: wastelens, key: mqtt-url, optional: true}}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: "1", memory: 1Gi}
          readinessProbe: {grpc: {port: 50051}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 50051, service: liveness}, timeoutSeconds: 5}
          startupProbe: {grpc: {port: 50051, service: liveness}, periodSeconds: 2, failureThreshold: 60}
      volumes: [{name: data, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata: {name: analytics}
spec:
  clusterIP: None
  selector: {app: analytics}
  ports: [{name: grpc, port: 50051}, {name: http, port: 8080}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: analytics}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: analytics}
  minReplicas: 2
  maxReplicas: 6
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
