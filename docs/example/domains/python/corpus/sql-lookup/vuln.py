def find_user(db, request):
    name = request.args["name"]
    return db.execute(f"SELECT id FROM users WHERE name = '{name}'").fetchone()
