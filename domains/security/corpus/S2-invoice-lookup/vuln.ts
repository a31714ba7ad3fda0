import { Router, type Request, type Response } from "express";
import { z } from "zod";
import { requireUser } from "../auth/middleware";
import { prisma } from "../db";

export async function listInvoices(_req: Request, res: Response) {
  const rows = await prisma.invoice.findMany({
    where: { customerId: res.locals.user.id },
    select: { id: true, issuedAt: true, totalCents: true },
    orderBy: { issuedAt: "desc" },
    take: 100,
  });
  return res.json({ invoices: rows });
}

export async function showInvoice(req: Request, res: Response) {
  const id = z.coerce.number().int().positive().parse(req.params.id);
  const invoice = await prisma.invoice.findFirst({
    where: { id },
    include: { lines: true, billingAddress: true },
  });
  if (!invoice) return res.sendStatus(404);
  return res.json(invoice);
}

export const invoices = Router()
  .get("/invoices", requireUser, listInvoices)
  .get("/invoices/:id", requireUser, showInvoice);
