import base64
import pickle


def read_cart(request):
    return pickle.loads(base64.b64decode(request.cookies["cart"]))
