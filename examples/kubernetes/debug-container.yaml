# A profile for "kubectl debug --custom", which runs kmend beside a running broker; see docs/jobs/cluster.md.
# It has not been run on a real cluster. The values are Strimzi's: compare them with your broker's pod.
securityContext:
  # The broker's user and group: kmend must write its files and see its sockets.
  runAsUser: 1001
  runAsGroup: 0
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
volumeMounts: # every volume that has a log dir
  - name: data-0
    mountPath: /var/lib/kafka/data-0
