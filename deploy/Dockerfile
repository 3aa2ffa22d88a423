# From the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11-slim

COPY pyproject.toml README.md LICENSE /src/
COPY cragline /src/cragline
RUN pip install --no-cache-dir '/src[all]' && rm -r /src

ENV CRAGLINE_CACHE=/opt/cragline
# Flags for `cragline prepare`, such as --multilingual.
ARG MODELS=""
RUN cragline prepare $MODELS && useradd --uid 10001 --create-home cragline

# Only the home folder and /tmp are written: the index's replica, and a store that is not PostgreSQL.
ENV HF_HUB_OFFLINE=1 CRAGLINE_SERVER__HOST=0.0.0.0
USER 10001
WORKDIR /home/cragline
VOLUME /home/cragline
EXPOSE 8000
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["cragline"]
CMD ["serve"]
