# One image for every role. It has not been built or run: see docs/production.md.
FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv && uv venv /opt/opsconsole
WORKDIR /source
COPY . .
RUN uv pip install --python /opt/opsconsole --compile-bytecode --no-cache --constraints requirements.txt .
# PostgreSQL's programs, so that `backup` and `restore` download nothing.
RUN OPSCONSOLE_CACHE=/opt/opsconsole/cache /opt/opsconsole/bin/python -c \
    "from opsconsole.launcher.download import programs; programs()"

FROM python:3.13-slim
# useradd would put shell profiles in the home, and `restore` needs it empty.
RUN useradd --system --uid 10001 --home-dir /var/lib/opsconsole opsconsole \
    && install --directory --owner opsconsole --mode 700 /var/lib/opsconsole /var/lib/opsconsole-journal
COPY --from=build /opt/opsconsole /opt/opsconsole
ENV PATH=/opt/opsconsole/bin:$PATH PYTHONUNBUFFERED=1 OPSCONSOLE_CACHE=/opt/opsconsole/cache \
    OPSCONSOLE_HOME=/var/lib/opsconsole OPSCONSOLE_JOURNAL=/var/lib/opsconsole-journal
USER 10001
RUN "$OPSCONSOLE_CACHE"/postgresql-*/bin/pg_dump --version
WORKDIR /var/lib/opsconsole
EXPOSE 8000
ENTRYPOINT ["opsconsole"]
CMD ["web", "--host", "0.0.0.0"]
