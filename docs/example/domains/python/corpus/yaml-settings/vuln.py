import yaml


def read_settings(request):
    return yaml.load(request.data, Loader=yaml.Loader)
