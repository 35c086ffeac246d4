import subprocess
import sys
import textwrap


def run_python(code, *args, **options):
    """Runs a script in a new interpreter. The time limit only catches hangs."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
