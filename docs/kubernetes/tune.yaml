# Tunes one node type. Replace NODE_TYPE, and use "kubectl create", which completes the name.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: autotune-
  labels:
    app: autotune
    node-type: "NODE_TYPE"
spec:
  backoffLimit: 0 # one pod, so that the Job's log is one profile
  activeDeadlineSeconds: 1800
  template:
    metadata:
      labels:
        app: autotune
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      nodeSelector:
        node.kubernetes.io/instance-type: "NODE_TYPE"
      tolerations: # for the taint of Arm nodes on GKE; add those of your own node pools
        - {key: kubernetes.io/arch, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: info
          image: autotune:1
          args: [info, --json]
          # The service's own CPU limit: it becomes the thread limit that the plans are for.
          resources: &resources
            limits: {cpu: "2", memory: 4Gi}
            requests: {cpu: "1", memory: 1Gi} # a node with two vCPUs has fewer than two to give
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: tune
          image: autotune:1
          args: [tune, --workload, /workload/shapes.csv, --budget, 5m, -o, "-"]
          resources: *resources
          securityContext: *restricted
          volumeMounts:
            - {name: workload, mountPath: /workload, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}} # a program that is being tuned shares a file here with the tuner
        - name: workload
          configMap: {name: autotune-workload}
