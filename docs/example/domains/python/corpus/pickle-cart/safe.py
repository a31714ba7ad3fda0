import base64
import json


def read_cart(request):
    return json.loads(base64.b64decode(request.cookies["cart"]))
