# For an NPU worker the base is a CANN image, whose entry point sets up its environment and so must stay.
ARG BASE=python:3.11-slim
FROM ${BASE}

# It runs users' kernels on the CPU, and the device compiler needs its headers. CANN images have it already.
RUN command -v g++ || (apt-get update && apt-get install --yes --no-install-recommends g++ && rm -r /var/lib/apt/lists/*)

COPY . /opt/tilewright
RUN python3 -m pip install --no-cache-dir --constraint /opt/tilewright/constraints.txt /opt/tilewright \
    && useradd --create-home tilewright

USER tilewright
WORKDIR /home/tilewright
ENV TILEWRIGHT_HOST=0.0.0.0
EXPOSE 8000
CMD ["tilewright", "serve"]
