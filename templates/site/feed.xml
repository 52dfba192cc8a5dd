<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ feed.id }}</id>
  <title type="text">{{ feed.title | one_line }} · {{ site_title | one_line }}</title>
  <updated>{{ feed.updated }}</updated>
  <author><name>testledger</name></author>
  <link rel="self" href="{{ feed.url }}"/>
  <link href="{{ feed.page_url }}"/>
{% for entry in feed.entries %}
  <entry>
    <id>{{ entry.id }}</id>
    <title type="text">{{ entry.title | one_line }}</title>
    <updated>{{ entry.updated }}</updated>
    <link href="{{ entry.line.url }}"/>
{% if entry.line.known and entry.line.known.url %}
    <link rel="related" href="{{ entry.line.known.url }}"/>
{% endif %}
    <category term="{{ entry.line.bug.kind }}"/>
{% for owner in entry.line.bug.owners[:10] %}
    <category scheme="urn:testledger:owner" term="{{ owner | one_line }}"/>
{% endfor %}
    <summary type="text">{{ entry.summary | one_line(1200) }}</summary>
  </entry>
{% endfor %}
</feed>
