# The volume holds the copy of the keys, so that a pod starts while storage is down.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gateway
  labels: {runs: wastelens}
spec:
  serviceName: gateway
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      containers:
        - name: wastelens
          image: wastelens
          args: [serve, --only, gateway]
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {cpu: "1", memory: 2Gi}
          readinessProbe: {httpGet: {path: /readyz, port: 8080}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {httpGet: {path: /livez, port: 8080}, timeoutSeconds: 5}
          startupProbe: {httpGet: {path: /livez, port: 8080}, periodSeconds: 2, failureThreshold: 60}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec:
  clusterIP: None
  selector: {app: gateway}
  ports: [{name: http, port: 8080}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: gateway}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: gateway}
  minReplicas: 2
  maxReplicas: 30
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
