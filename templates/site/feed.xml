<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ feed.id }}</id>
  <title type="text">Bugs · {{ site_title | one_line }}</title>
  <updated>{{ feed.updated }}</updated>
  <author><name>testledger</name></author>
  <link rel="self" href="{{ links.to("feed.xml") }}"/>
  <link href="{{ links.to("bugs.html") }}"/>
{% for entry in feed.entries %}
  <entry>
    <id>{{ entry.id }}</id>
    <title type="text">{{ entry.title | one_line }}</title>
    <updated>{{ entry.updated }}</updated>
    <link href="{{ entry.url }}"/>
    <category term="{{ entry.category }}"/>
    <summary type="text">{{ entry.summary | one_line(600) }}</summary>
  </entry>
{% endfor %}
</feed>
