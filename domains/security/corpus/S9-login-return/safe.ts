import { Router } from "express";
import { z } from "zod";
import { checkPassword, startSession } from "./accounts";
import { limitAttempts, requireCsrfToken } from "./middleware";

const APP_ROOT = "https://app.example.com/";
const HOME = `${APP_ROOT}dashboard`;

const Credentials = z.object({
  email: z.string().email(),
  password: z.string().min(1).max(256),
});

function resolveReturnUrl(next: unknown): string {
  if (typeof next !== "string" || !next.startsWith("/") || !URL.canParse(next, APP_ROOT)) {
    return HOME;
  }
  const { href } = new URL(next, APP_ROOT);
  return href.startsWith(APP_ROOT) ? href : HOME;
}

export const login = Router().post("/login", limitAttempts, requireCsrfToken, async (req, res) => {
  const { email, password } = Credentials.parse(req.body);
  const user = await checkPassword(email, password);
  if (!user) return res.status(401).json({ error: "wrong email or password" });

  await startSession(req, user);
  return res.redirect(303, resolveReturnUrl(req.query.next));
});
