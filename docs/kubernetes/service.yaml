# A service that uses the kernels. Copy the variable, the volume and the check into your own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-service
spec:
  selector:
    matchLabels:
      app: my-service
  template:
    metadata:
      labels:
        app: my-service
    spec:
      tolerations:
        - {key: kubernetes.io/arch, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # Keeps the pod from starting on a node that no profile fits. Without it the service starts
        # there, logs a warning and uses the heuristic.
        - name: check-profile
          image: autotune:1
          args: [check, /etc/autotune]
          resources: &resources
            limits: {cpu: "2", memory: 4Gi} # the CPU limit of tune.yaml
            requests: {cpu: "1", memory: 1Gi}
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: profiles, mountPath: /etc/autotune, readOnly: true}
      containers:
        - name: service
          image: my-service:1
          env:
            - {name: AUTOTUNE_PROFILE, value: /etc/autotune}
          resources: *resources
          securityContext: *restricted
          volumeMounts: *mounts
      volumes:
        - name: profiles
          configMap: {name: autotune-profiles}
