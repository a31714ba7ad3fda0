import { Router, type Request, type Response } from "express";
import { z } from "zod";
import { requireUser } from "../auth/middleware";
import { pool } from "../db";

const Filters = z.object({
  status: z.enum(["open", "waiting", "closed"]).default("open"),
  sort: z.enum(["priority", "created_at", "updated_at"]).default("updated_at"),
  direction: z.enum(["asc", "desc"]).default("desc"),
  limit: z.coerce.number().int().min(1).max(100).default(50),
});

export async function listTickets(req: Request, res: Response) {
  const { status, sort, direction, limit } = Filters.parse(req.query);
  const { rows } = await pool.query(
    `SELECT id, subject, priority, created_at, updated_at
       FROM tickets
      WHERE account_id = $1 AND status = $2
      ORDER BY ${sort} ${direction}
      LIMIT $3`,
    [res.locals.user.accountId, status, limit],
  );
  return res.json({ tickets: rows });
}

export const tickets = Router().get("/tickets", requireUser, listTickets);
