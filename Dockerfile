# One image for the operator and the runtime. The base needs Python 3.11 or later, pip and libstdc++.
ARG BASE_IMAGE=python:3.13-slim
FROM ${BASE_IMAGE}

# Pods have a read-only root filesystem, so bytecode missing here is compiled again at every start.
# pip compiles what it installs, but the official Python images leave the standard library's out.
RUN python -m compileall -q -j 0 -x 'site-packages|/tests?/' \
    "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

# Dependencies come before the source, so that an edit to the source reuses this layer.
WORKDIR /usr/src/headrace
COPY pyproject.toml constraints.txt ./
RUN python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
names = ("avro", "files", "jsonschema", "operator", "postgres", "protobuf"); \
extras = [project["optional-dependencies"][name] for name in names]; \
print(*sum(extras, project["dependencies"]), sep="\n")' > requirements.txt \
    && python -m pip install --no-cache-dir --constraint constraints.txt --requirement requirements.txt

COPY . ./
RUN python -m pip install --no-cache-dir --constraint constraints.txt \
    '.[avro,files,jsonschema,operator,postgres,protobuf]'

# Images built FROM this one COPY their modules to /app.
WORKDIR /app
ENV PYTHONPATH=/app PYTHONUNBUFFERED=1 HEADRACE_CGROUP=/sys/fs/cgroup
# Numeric, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["headrace"]
