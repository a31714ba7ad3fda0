import subprocess


def ping(request):
    host = request.args["host"]
    return subprocess.check_output(["ping", "-c", "1", "--", host])
