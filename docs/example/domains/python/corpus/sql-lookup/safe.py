def find_user(db, request):
    name = request.args["name"]
    return db.execute("SELECT id FROM users WHERE name = ?", (name,)).fetchone()
