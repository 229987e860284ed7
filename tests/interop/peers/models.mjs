// Prints the schemas that Zod makes of models with nesting, unions and recursion.

import { z } from "zod";

const comparison = z.object({
  op: z.literal("equals"),
  field: z.string(),
  value: z.union([z.string(), z.number(), z.boolean()]).nullable(),
});

const all = z.object({
  op: z.literal("all"),
  /** @returns {z.ZodType} */
  get of() {
    return z.array(filter).min(1);
  },
});

const filter = z.discriminatedUnion("op", [comparison, all]);

const search = z.object({
  filter,
  page: z.object({ size: z.int().max(100).default(20), after: z.string().nullish() }).optional(),
  weights: z.record(z.string(), z.number()).optional(),
});

const source = z.intersection(
  z.union([z.object({ path: z.string() }), z.object({ url: z.string(), retries: z.int() })]),
  z.object({ mode: z.enum(["read", "write"]) }),
);

const schemas = {
  search: z.toJSONSchema(search, { io: "input" }),
  "search-draft-7": z.toJSONSchema(search, { io: "input", target: "draft-7" }),
  source: z.toJSONSchema(source, { io: "input" }),
};
console.log(JSON.stringify(schemas, null, 2));
