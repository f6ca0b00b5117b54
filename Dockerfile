FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/posthouse && /opt/posthouse/bin/pip install --no-cache-dir /source

FROM python:3.13-slim
COPY --from=build /opt/posthouse /opt/posthouse
RUN useradd --system posthouse && install -d -o posthouse -m 700 /data
USER posthouse
ENV PATH=/opt/posthouse/bin:$PATH POSTHOUSE_DATA=/data POSTHOUSE_HOST=0.0.0.0
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["posthouse"]
CMD ["serve"]
