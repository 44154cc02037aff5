FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY models models
COPY migrations migrations
COPY service service
RUN python -m venv /opt/softassay && /opt/softassay/bin/pip install --no-cache-dir -c constraints.txt ".[notify]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/softassay /opt/softassay
RUN useradd --uid 10001 --create-home softassay && install -d -o softassay /data
USER 10001
ENV PATH=/opt/softassay/bin:$PATH SOFTASSAY_HOME=/data SOFTASSAY_HOST=0.0.0.0
VOLUME /data
WORKDIR /data
EXPOSE 8000
# Liveness, not readiness: a restart during a database outage would lose the buffered frames.
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as c; h = c.HTTPConnection('127.0.0.1', 8000); h.request('GET', '/healthz'); assert h.getresponse().status == 200"]
CMD ["softassay", "serve"]
