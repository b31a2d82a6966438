apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata:
      labels: {runs: wastelens}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 75
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: wastelens
          envFrom: [{configMapRef: {name: wastelens}}]
          env:
            - name: WASTELENS_SERVICE_KEY
              valueFrom: {secretKeyRef: {name: wastelens, key: service-key}}
          # Balancers take a few seconds to notice that a pod is going.
          lifecycle: {preStop: {exec: {command: [sleep, "10"]}}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: data, mountPath: /data}, {name: scratch, mountPath: /tmp}]
      volumes: [{name: scratch, emptyDir: {}}]
