# From the repository's root:
#   docker build -f infra/Dockerfile --target serving -t wastelens .
#   docker build -f infra/Dockerfile --target training -t wastelens-training .

FROM python:3.11-slim-bookworm AS serving-packages
RUN python -m venv /opt/wastelens
WORKDIR /source
COPY . .
RUN /opt/wastelens/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM serving-packages AS training-packages
RUN /opt/wastelens/bin/pip install --no-cache-dir --constraint constraints.txt '.[train]'

FROM python:3.11-slim-bookworm AS base
RUN useradd --uid 10001 --user-group --home-dir /data wastelens \
    && install -d -o wastelens -g wastelens /data
ENV PATH=/opt/wastelens/bin:$PATH WASTELENS_DATA_DIR=/data WASTELENS_HOST=0.0.0.0
USER 10001:10001
VOLUME /data
EXPOSE 8080 50051
ENTRYPOINT ["wastelens"]
CMD ["serve"]

FROM base AS training
COPY --from=training-packages /opt/wastelens /opt/wastelens

FROM base AS serving
COPY --from=serving-packages /opt/wastelens /opt/wastelens
