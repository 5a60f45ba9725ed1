WITH monthly AS (
  SELECT o.customer_id, date_trunc('month', o.ordered_at) AS month, SUM(i.quantity * i.unit_price) AS revenue
  FROM orders o
  INNER JOIN order_items i ON i.order_id = o.id
  WHERE o.status NOT IN ('cancelled', 'returned') AND o.ordered_at >= now() - INTERVAL '1 year'
  GROUP BY o.customer_id, month
)
-- The best customers of each region come first.
SELECT c.region, c."Full Name", m.month, CAST(m.revenue AS numeric(12, 2)),
  rank() OVER (PARTITION BY c.region ORDER BY m.revenue DESC) AS place,
  CASE WHEN m.revenue > 10000 THEN 'large' WHEN m.revenue BETWEEN 1000 AND 10000 THEN 'medium' ELSE 'small' END
FROM monthly m LEFT OUTER JOIN customers c USING (customer_id)
WHERE c.email LIKE '%@example.com' OR EXISTS (select 1 from invitations v where v.customer_id = c.id)
ORDER BY c.region, place ASC NULLS LAST LIMIT 100;
update products set price = price * 1.05, note = 'raised, as it''s sold out' where stock = 0 and discontinued is null;
insert into audit.events (kind, amount) values ('price change', 5), ('restock', -12);
