import subprocess


def ping(request):
    host = request.args["host"]
    return subprocess.check_output(f"ping -c 1 -- {host}", shell=True)
