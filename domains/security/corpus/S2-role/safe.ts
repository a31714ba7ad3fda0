import { Router, type Request, type Response } from "express";
import { z } from "zod";
import { requireUser } from "../auth/middleware";
import { pool } from "../db";
import { sendInvitation } from "../mail";

const RANK = { viewer: 1, editor: 2, admin: 3 } as const;
type Role = keyof typeof RANK;

const Body = z.object({
  email: z.string().email(),
  role: z.enum(["viewer", "editor", "admin"]),
});

export async function createInvitation(req: Request, res: Response) {
  const workspaceId = z.string().uuid().parse(req.params.workspaceId);
  const { email, role } = Body.parse(req.body);

  const membership = await pool.query<{ role: Role }>(
    "SELECT role FROM workspace_members WHERE workspace_id = $1 AND user_id = $2",
    [workspaceId, res.locals.user.id],
  );
  const rank = RANK[membership.rows[0]?.role] ?? 0;
  if (rank < RANK.editor || rank < RANK[role]) return res.sendStatus(403);

  // Accepting adds a new member with the stored role; current members keep theirs.
  const { rows } = await pool.query(
    `INSERT INTO invitations (workspace_id, email, role, invited_by)
     VALUES ($1, $2, $3, $4) RETURNING id`,
    [workspaceId, email, role, res.locals.user.id],
  );
  await sendInvitation(rows[0].id);
  return res.status(201).json({ email, role });
}

export const invitations = Router().post("/workspaces/:workspaceId/invitations", requireUser, createInvitation);
