CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, customer TEXT, item TEXT, total REAL, status TEXT);
INSERT OR IGNORE INTO orders VALUES
    ('A17', 'ada', 'kettle', 40, 'delivered'),
    ('A18', 'ada', 'teapot', 25, 'shipped'),
    ('A19', 'ada', 'tea towel', 8, 'delivered'),
    ('B20', 'bo', 'coffee grinder', 90, 'delivered');
