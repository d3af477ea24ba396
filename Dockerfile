FROM python:3.11-slim-bookworm

# Dependencies come first, so that a change to Oddwell alone does not fetch TensorFlow again.
# GPU=1 adds the CUDA libraries, which are several gigabytes.
ARG GPU=
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
WORKDIR /source
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > requirements.txt \
    && pip install -c constraints.txt -r requirements.txt ${GPU:+"tensorflow[and-cuda]"}
COPY . ./
RUN pip install --no-deps .

RUN useradd --uid 10001 --create-home oddwell
USER 10001
WORKDIR /home/oddwell

CMD ["oddwell", "--help"]
