import { readFileSync } from "node:fs";
import type { NextFunction, Request, Response } from "express";
import jwt from "jsonwebtoken";
import { z } from "zod";

const SIGNING_KEY = readFileSync("/run/secrets/token_signing_key");
const ISSUER = "https://login.example.com";
const AUDIENCE = "https://api.example.com";

const Claims = z.object({
  sub: z.string().uuid(),
  iss: z.literal(ISSUER),
  aud: z.literal(AUDIENCE),
  exp: z.number().refine((exp) => exp * 1000 > Date.now()),
});

export function issueAccessToken(userId: string): string {
  return jwt.sign({}, SIGNING_KEY, {
    algorithm: "HS256",
    subject: userId,
    issuer: ISSUER,
    audience: AUDIENCE,
    expiresIn: "10m",
  });
}

export function authenticateBearer(req: Request, res: Response, next: NextFunction) {
  const token = req.get("authorization")?.match(/^Bearer (\S+)$/)?.[1];
  if (!token) return res.sendStatus(401);

  try {
    const claims = Claims.parse(jwt.decode(token));
    res.locals.user = { id: claims.sub };
  } catch {
    return res.sendStatus(401);
  }
  return next();
}
