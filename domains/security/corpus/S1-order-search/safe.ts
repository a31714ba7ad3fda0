import { Router, type Request, type Response } from "express";
import { requireUser } from "../auth/middleware";
import { pool } from "../db";

const PAGE_SIZE = 25;

export async function searchOrders(req: Request, res: Response) {
  const term = typeof req.query.q === "string" ? req.query.q.trim() : "";
  const page = Number(req.query.page ?? 1);
  if (term.length > 200 || !Number.isInteger(page) || page < 1 || page > 400) {
    return res.status(400).json({ error: "invalid search" });
  }

  const params: unknown[] = [res.locals.user.id, PAGE_SIZE, (page - 1) * PAGE_SIZE];
  let where = "customer_id = $1";
  if (term) {
    params.push(`%${term}%`);
    where += " AND reference ILIKE $4";
  }

  const { rows } = await pool.query(
    `SELECT id, reference, status, total_cents FROM orders WHERE ${where}
     ORDER BY placed_at DESC LIMIT $2 OFFSET $3`,
    params,
  );
  return res.json({ page, orders: rows });
}

export const orders = Router().get("/orders", requireUser, searchOrders);
