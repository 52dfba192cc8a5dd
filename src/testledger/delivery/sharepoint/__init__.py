"""Delivery of standalone files to a SharePoint library, through Microsoft Graph."""
