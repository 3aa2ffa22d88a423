CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, customer TEXT, item TEXT, total REAL, status TEXT);
INSERT OR IGNORE INTO orders VALUES
    ('A17', 'ada', 'kettle', 40, 'delivered 6 days ago, on time'),
    ('A18', 'ada', 'teapot', 25, 'shipped 8 days ago, and arrived 4 days late'),
    ('A19', 'ada', 'tea towel', 8, 'delivered 12 days ago, on time'),
    ('A20', 'ada', 'toaster', 35, 'delivered 45 days ago, on time'),
    ('A21', 'ada', 'hand-engraved mug', 18, 'delivered 3 days ago, on time'),
    ('A22', 'ada', 'gift card', 50, 'delivered 5 days ago, on time'),
    ('A23', 'ada', 'milk jug', 14, 'delivered 2 days ago, 1 day late'),
    ('B20', 'bo', 'coffee grinder', 90, 'delivered 9 days ago, on time');
