# Runs bootstrap.py with any recent Python. PYTHON names one to try first.
for python in "$PYTHON" python3 python python3.15 python3.14; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
        exec "$python" "$(dirname "$0")/bootstrap.py" "$@"
    fi
done
echo "neurosim needs Python. Install it from https://www.python.org/downloads/ and try again." >&2
exit 1
