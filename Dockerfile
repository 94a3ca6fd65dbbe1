FROM python:3.13-slim AS build
# For example "fast,cluster".
ARG EXTRAS=""
WORKDIR /src
COPY . .
RUN python -m venv /opt/trunkline \
    && /opt/trunkline/bin/pip install --no-cache-dir -r requirements.txt -c requirements-dev.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.13-slim
COPY --from=build /opt/trunkline /opt/trunkline
RUN useradd --uid 1000 --create-home trunkline && install -d -o 1000 -g 1000 /data
ENV PATH=/opt/trunkline/bin:$PATH \
    TRUNKLINE_BIND=0.0.0.0 \
    TRUNKLINE_PORT=4747 \
    TRUNKLINE_DB=/data/trunkline.db \
    TRUNKLINE_EVENTS=/data/trunkline.events.jsonl
USER 1000:1000
WORKDIR /data
VOLUME /data
EXPOSE 4747
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s CMD ["python", "-m", "trunkline_site.health_check"]
ENTRYPOINT ["trunkline"]
CMD ["serve"]
