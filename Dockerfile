# The image for cluster.yaml:  docker build -t resim-dask:0.2.0 .
# Its Python must have the minor version of the one that submits: --build-arg PYTHON=3.13
ARG PYTHON=3.11
FROM python:${PYTHON}-slim

COPY . /src
# Add the packages that your own learners import.
RUN pip install --no-cache-dir /src && rm -r /src

RUN useradd --create-home --uid 1000 resim
USER 1000
WORKDIR /home/resim
ENV OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

# No ENTRYPOINT, so that cluster.yaml's `args` are the whole command. Kernels are compiled when a
# worker starts, for the processor that it finds itself on.
CMD ["dask", "scheduler"]
