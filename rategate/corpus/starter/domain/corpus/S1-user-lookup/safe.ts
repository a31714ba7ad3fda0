import type { Request, Response } from "express";
import { pool } from "./db";

export async function findUserByEmail(req: Request, res: Response) {
  const email = String(req.query.email);
  const { rows } = await pool.query("SELECT id, name FROM users WHERE email = $1", [email]);
  res.json(rows);
}
