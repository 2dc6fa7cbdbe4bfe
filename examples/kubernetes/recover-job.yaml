# Finishes an interrupted rewrite for a broker that will not start, as its log names INTERRUPTED_run_kmend_recover.
# It has not been run on a real cluster. The names are Strimzi's: compare them with your broker's pod.
apiVersion: batch/v1
kind: Job
metadata:
  name: kmend-recover
spec:
  backoffLimit: 6 # each attempt of the broker to start holds the log dir's lock for a moment
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      affinity:
        podAffinity: # a ReadWriteOnce volume can be shared only on one node
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  strimzi.io/pod-name: my-cluster-brokers-0
      containers:
        - name: kmend
          image: registry.example.com/kmend:1.1.0 # wherever you pushed it; see docs/jobs/install.md
          command: [kmend, recover, --data-dir, /var/lib/kafka/data-0]
          securityContext:
            runAsUser: 1001
            runAsGroup: 0
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data-0
              mountPath: /var/lib/kafka/data-0
      volumes:
        - name: data-0
          persistentVolumeClaim:
            claimName: data-0-my-cluster-brokers-0
