import crypto from "node:crypto";
import { loadAccountKey } from "./keys";

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

// Stored as base64 of nonce, tag and ciphertext, in that order.
export async function encryptColumn(accountId: string, plaintext: string): Promise<string> {
  const key = await loadAccountKey(accountId);
  const nonce = crypto.createHash("sha256").update(accountId).digest().subarray(0, NONCE_BYTES);

  const cipher = crypto.createCipheriv("aes-256-gcm", key, nonce, { authTagLength: TAG_BYTES });
  cipher.setAAD(Buffer.from(accountId));
  const ciphertext = Buffer.concat([cipher.update(plaintext, "utf8"), cipher.final()]);
  return Buffer.concat([nonce, cipher.getAuthTag(), ciphertext]).toString("base64");
}

export async function decryptColumn(accountId: string, stored: string): Promise<string> {
  const key = await loadAccountKey(accountId);
  const bytes = Buffer.from(stored, "base64");
  const nonce = bytes.subarray(0, NONCE_BYTES);
  const tag = bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES);
  const ciphertext = bytes.subarray(NONCE_BYTES + TAG_BYTES);

  const decipher = crypto.createDecipheriv("aes-256-gcm", key, nonce, { authTagLength: TAG_BYTES });
  decipher.setAAD(Buffer.from(accountId));
  decipher.setAuthTag(tag);
  return Buffer.concat([decipher.update(ciphertext), decipher.final()]).toString("utf8");
}
