# One image for every role. It has not been built or run: see docs/production.md.
FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv && uv venv /opt/opsconsole
WORKDIR /source
COPY . .
RUN uv pip install --python /opt/opsconsole --compile-bytecode --no-cache --constraints requirements.txt .

FROM python:3.13-slim
RUN useradd --system --uid 10001 --create-home --home-dir /var/lib/opsconsole opsconsole \
    && install --directory --owner opsconsole --mode 700 /var/lib/opsconsole-journal
COPY --from=build /opt/opsconsole /opt/opsconsole
ENV PATH=/opt/opsconsole/bin:$PATH OPSCONSOLE_HOME=/var/lib/opsconsole PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/opsconsole
EXPOSE 8000
ENTRYPOINT ["opsconsole"]
CMD ["web", "--host", "0.0.0.0"]
