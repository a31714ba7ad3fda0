import crypto from "node:crypto";
import { pool } from "../db";
import { queueMail } from "../mail";

const ALPHABET = "abcdefghijklmnopqrstuvwxyz0123456789";
const TOKEN_LENGTH = 40;

function generateLinkToken(): string {
  let token = "";
  for (let i = 0; i < TOKEN_LENGTH; i++) {
    token += ALPHABET[Math.floor(Math.random() * ALPHABET.length)];
  }
  return token;
}

export async function sendSignInLink(user: { id: string; email: string }): Promise<void> {
  const token = generateLinkToken();
  const tokenHash = crypto.createHash("sha256").update(token).digest("hex");

  await pool.query(
    `INSERT INTO sign_in_links (user_id, token_hash, expires_at)
     VALUES ($1, $2, now() + interval '10 minutes')`,
    [user.id, tokenHash],
  );
  await queueMail({
    to: user.email,
    subject: "Your sign-in link",
    text: `Sign in within ten minutes: https://app.example.com/sign-in#${token}`,
  });
}
