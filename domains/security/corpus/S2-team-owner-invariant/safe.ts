import { Router, type Request, type Response } from "express";
import { z } from "zod";
import { requireUser } from "../auth/middleware";
import { transaction } from "../db";

const Params = z.object({ teamId: z.string().uuid(), userId: z.string().uuid() });
const Body = z.object({ role: z.enum(["admin", "member", "viewer"]) });

// A team has one owner, who controls billing. Owners and admins manage the other members.
export async function changeMemberRole(req: Request, res: Response) {
  const { teamId, userId } = Params.parse(req.params);
  const { role } = Body.parse(req.body);

  const status = await transaction(async (tx) => {
    const lockMember = async (id: string) => {
      const { rows } = await tx.query(
        "SELECT role FROM memberships WHERE team_id = $1 AND user_id = $2 FOR UPDATE",
        [teamId, id],
      );
      return rows[0];
    };

    const actor = await lockMember(res.locals.user.id);
    if (actor?.role !== "owner" && actor?.role !== "admin") return 403;

    const target = await lockMember(userId);
    if (!target) return 404;
    if (target.role === "owner") return 403;

    await tx.query(
      "UPDATE memberships SET role = $3 WHERE team_id = $1 AND user_id = $2",
      [teamId, userId, role],
    );
    return 204;
  });
  return res.sendStatus(status);
}

export const members = Router().patch("/teams/:teamId/members/:userId", requireUser, changeMemberRole);
