CREATE TABLE public.dogen_format (
    version integer NOT NULL
);
CREATE TABLE public.dogen_horizons (
    chosen boolean NOT NULL,
    horizon bigint NOT NULL
);
CREATE TABLE public.dogen_objects (
    id bytea NOT NULL,
    used timestamp with time zone NOT NULL
);
CREATE TABLE public.dogen_records (
    owner bigint,
    date bigint NOT NULL,
    lease bigint,
    chosen boolean NOT NULL,
    id bytea NOT NULL,
    fingerprint bytea NOT NULL,
    outcome bytea
)
WITH (fillfactor='70', autovacuum_vacuum_scale_factor='0.05');
CREATE TABLE public.dogen_transactions (
    pid integer NOT NULL,
    lease timestamp with time zone NOT NULL
);
INSERT INTO public.dogen_format VALUES (1);
INSERT INTO public.dogen_horizons VALUES (true, 1798232252272084);
INSERT INTO public.dogen_horizons VALUES (false, 1798232252328403);
INSERT INTO public.dogen_records VALUES (-9223372036854775807, 1798232252292430, NULL, true, '\x010000000000000000000000000000ff', '\xf0000000000000000000000000000001', NULL);
INSERT INTO public.dogen_records VALUES (-9223372036854775806, 1798232252294592, 9682232252294592, true, '\x020000000000000000000000000000ff', '\xf0000000000000000000000000000002', NULL);
INSERT INTO public.dogen_records VALUES (-9223372036854775805, 1798232252299714, 1798232252299715, true, '\x030000000000000000000000000000ff', '\xf0000000000000000000000000000003', NULL);
INSERT INTO public.dogen_records VALUES (-9223372036854775804, 1798232252300641, NULL, true, '\x040000000000000000000000000000ff', '\xf0000000000000000000000000000004', '\x00ff2774656127');
INSERT INTO public.dogen_records VALUES (-9223372036854775803, 1798232252309030, NULL, true, '\x050000000000000000000000000000ff', '\xf0000000000000000000000000000005', '\x');
INSERT INTO public.dogen_records VALUES (-9223372036854775802, 1798232252351803, NULL, true, '\x060000000000000000000000000000ff', '\xf0000000000000000000000000000006', '\x323032362d31322d32355432303a35373a33322e3332333434353336375a');
ALTER TABLE ONLY public.dogen_horizons
    ADD CONSTRAINT dogen_horizons_pkey PRIMARY KEY (chosen);
ALTER TABLE ONLY public.dogen_objects
    ADD CONSTRAINT dogen_objects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dogen_records
    ADD CONSTRAINT dogen_records_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dogen_transactions
    ADD CONSTRAINT dogen_transactions_pkey PRIMARY KEY (pid);
CREATE INDEX dogen_objects_used ON public.dogen_objects USING btree (used);
CREATE INDEX dogen_records_date ON public.dogen_records USING btree (chosen, date);
