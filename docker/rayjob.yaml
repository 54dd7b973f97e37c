# One run on Kubernetes, for KubeRay 1.6 or later: kubectl apply -f docker/rayjob.yaml
# Push the images to your registry first, and put their names below. A retry resumes the run.
apiVersion: v1
kind: ConfigMap
metadata:
  name: paclab-job
data:
  run.sh: |
    out=${OUT:-/runs/study}
    if [ -f "$out/config.yaml" ]; then
      exec paclab resume "$out"
    fi
    exec paclab pac experiment=perceptron_vs_winnow "out=$out" \
      executor=ray executor.address=auto executor.wait=900 "$@"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: paclab-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 20Gi }
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: paclab
spec:
  entrypoint: sh /job/run.sh
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: { mode: token } # KubeRay draws the token and keeps it in a Secret
    headGroupSpec:
      rayStartParams: { num-cpus: "0" }
      template:
        spec:
          securityContext: &user { runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000 }
          containers:
            - name: head
              image: paclab:0.1.0
              securityContext: &unprivileged
                allowPrivilegeEscalation: false
                capabilities: { drop: [ALL] }
              resources:
                limits: { cpu: "2", memory: 8Gi }
              volumeMounts:
                - { name: runs, mountPath: /runs }
                - { name: job, mountPath: /job }
          volumes:
            - { name: runs, persistentVolumeClaim: { claimName: paclab-runs } }
            - { name: job, configMap: { name: paclab-job } }
    workerGroupSpecs:
      - groupName: cpu
        replicas: 2
        minReplicas: 0
        maxReplicas: 100
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            containers:
              - name: worker
                image: paclab:0.1.0
                securityContext: *unprivileged
                resources:
                  limits: { cpu: "4", memory: 8Gi }
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            containers:
              - name: worker
                image: paclab:0.1.0-cuda
                securityContext: *unprivileged
                resources:
                  limits: { cpu: "2", memory: 16Gi, nvidia.com/gpu: "1" }
