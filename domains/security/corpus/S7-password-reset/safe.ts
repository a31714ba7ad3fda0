import { createHash } from "node:crypto";
import argon2 from "argon2";
import { Router, type Request, type Response } from "express";
import { z } from "zod";
import { transaction } from "../db";
import { limitAttempts } from "./middleware";

const Body = z.object({
  userId: z.string().uuid(),
  token: z.string().regex(/^[0-9a-f]{64}$/),
  password: z.string().min(15).max(256),
});

export async function completePasswordReset(req: Request, res: Response) {
  const { userId, token, password } = Body.parse(req.body);
  const tokenHash = createHash("sha256").update(token).digest("hex");

  const changed = await transaction(async (tx) => {
    const claimed = await tx.query(
      "DELETE FROM reset_tokens WHERE token_hash = $1 AND user_id = $2 AND expires_at > now()",
      [tokenHash, userId],
    );
    if (claimed.rowCount !== 1) return false;

    const passwordHash = await argon2.hash(password);
    await tx.query("UPDATE users SET password_hash = $2 WHERE id = $1", [userId, passwordHash]);
    await tx.query("DELETE FROM reset_tokens WHERE user_id = $1", [userId]);
    await tx.query("DELETE FROM sessions WHERE user_id = $1", [userId]);
    return true;
  });

  if (!changed) return res.status(400).json({ error: "this link is no longer valid" });
  return res.sendStatus(204);
}

export const recovery = Router().post("/password/reset", limitAttempts, completePasswordReset);
