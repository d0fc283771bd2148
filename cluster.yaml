# A Dask cluster on Kubernetes, for the dask-kubernetes operator:
#
#     resim run paper --cluster cluster.yaml
#
# creates it, runs the job and deletes it. Set both `image` lines first; docs/clusters.md has the
# steps. Workers need no volume and no credentials, since only `resim run` writes the store.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  # Each run adds a random suffix, so several people can submit this file at once.
  name: resim
  # Without this, the namespace is that of your kubectl context.
  # namespace: research
  annotations:
    # While work is waiting, the operator's autoscaler adds workers, from `replicas` up to this.
    # Remove the line, or pass --workers N, for a fixed number.
    resim-dask/max-workers: "32"
spec:
  # The operator deletes a cluster that has had no task for this many seconds. That is what
  # cleans up after a driver that was killed. Keep it above --wait.
  idleTimeout: 600
  worker:
    replicas: 2
    spec:
      containers:
        - name: worker
          # Built from the Dockerfile, from the same source as the resim_dask that submits.
          image: resim-dask:0.2.0
          imagePullPolicy: IfNotPresent
          # One cell at a time on one core. Kubernetes restarts a worker, so it needs no nanny.
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --no-nanny, --no-dashboard]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            # Raise this for large tables or many variables.
            limits: {memory: 2Gi}
  scheduler:
    spec:
      containers:
        - name: scheduler
          image: resim-dask:0.2.0
          imagePullPolicy: IfNotPresent
          args: [dask, scheduler]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
            periodSeconds: 2
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
    service:
      # Whoever reaches a Dask scheduler can run code on it. So it stays inside the cluster, and
      # `resim run` forwards its ports to 127.0.0.1 through the API server.
      type: ClusterIP
      selector:
        dask.org/cluster-name: resim
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
        - {name: http-dashboard, protocol: TCP, port: 8787, targetPort: http-dashboard}
